"""The versioned catalog: its format, writer, reader and series."""

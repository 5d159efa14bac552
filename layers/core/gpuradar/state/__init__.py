"""What is kept in the table: a module for each kind of item. No other package knows a partition key."""

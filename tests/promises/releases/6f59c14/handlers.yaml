# Recorded from 6f59c14. Never edited.
an execution's input:
- '{}'
- '{"providers": ["aws"]}'
- '{"scheduled": true}'
- '{"Comment": "Insert your JSON here"}'
/gpu:
- a100 spot us-*
- watch h100:8 under 2.50
- watch h100 in-stock
- watch h100 sold-out
- watch new b200
- watch a100 spot drops 15%
- watches
- list
- mute drops 2d
- unmute drops
- unwatch all
- status

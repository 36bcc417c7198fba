"""The program that opens pages. A copy of it runs inside the sandbox, so it imports nothing else of Shiftline."""

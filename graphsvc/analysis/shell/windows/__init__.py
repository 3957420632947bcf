"""Reads the command lines of PowerShell and `cmd.exe`."""

"""Loopback servers that speak each provider's wire format, and reject what that provider is documented to reject."""

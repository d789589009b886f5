"""Gives each person, face or head one id for as long as it is in view. Every setting is in seconds."""

"""The supervisor: a resident program that gives a sandbox what Lizard's exec lacks.

guest/src/supervisor has its protocol. It runs on the sandbox's own Python, 3.9 or later, and needs only the
standard library.
"""

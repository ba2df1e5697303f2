"""How a phone number looks inside other text."""

PHONE_GAP = r"[\p{Zs}()./\x{ad}\x{200b}\x{200e}-\x{2015}\x{202a}-\x{202e}\x{2060}-]"
"""An RE2 pattern for one character between its digits.

That is a space or a dash of any width, a bracket, a dot, a slash, or an invisible mark that copying left.
"""

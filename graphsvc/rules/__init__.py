"""Rules: standing instructions and induced workflows that a person approves, and the checks that enforce them."""

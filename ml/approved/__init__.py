"""What a team has approved: answers to give word for word, and messages to hand over."""

"""Rating by people: what they are asked, their sheets, and what their answers add up to."""

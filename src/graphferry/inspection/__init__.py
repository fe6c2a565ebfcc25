"""What a model holds, and what an export would make of it: as findings, as JSON and as a page."""

"""What both methods share: recipes, resumable stages, teachers and the training record."""

"""What all trainers share: recipes, stages, the journal, labelled claims and teachers."""

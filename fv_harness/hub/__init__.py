"""Publishing on the Hugging Face Hub: what each repository holds, its card, and the upload."""

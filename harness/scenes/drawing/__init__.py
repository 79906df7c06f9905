"""Pictures of scenes, with their truth and a model's predictions."""

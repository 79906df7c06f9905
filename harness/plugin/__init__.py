"""The base classes that users subclass, and how their files are loaded and checked."""

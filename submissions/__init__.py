"""The built-in submissions. Like a user's model, each imports only the public API.

A small model is one file, `NAME.py`. A large one is a folder, whose entry is `NAME/NAME.py`.
`shared` holds the code that several models use.
"""

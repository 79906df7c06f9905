"""The results archive: the zip file that `gaitbench export` writes and `import` reads."""

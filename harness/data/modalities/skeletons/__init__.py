"""The modalities that are made of joints: 2D poses, skeleton maps and 3D joints."""

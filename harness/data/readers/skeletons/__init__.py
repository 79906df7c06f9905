"""Reading 2D poses and 3D joints, as estimators and data sets write them."""

"""Winograd's 3 x 3 convolution, with a quarter of the multiplications (Lavin and Gray, 2016).

A convolution is a product of polynomials. So each 6 x 6 tile of the image, and each kernel, is
evaluated at six points along each axis. The values are multiplied, and a 4 x 4 tile of outputs is
recovered from the products.
"""

"""Transforms between two images of one painting, fitting them to points, and warping.

Points are (x, y) with pixel centres on integers, in the image as displayed.
"""

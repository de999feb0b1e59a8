"""The two neural networks. They import torch, so they are imported only when one is needed."""

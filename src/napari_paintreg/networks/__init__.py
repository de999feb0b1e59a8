"""The two neural networks. Only this package imports torch, and it is imported only when one is needed."""

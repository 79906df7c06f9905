"""The intake: a server to which outside teams send entries, and the queue that scores them."""

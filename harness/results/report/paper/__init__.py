"""Tables and plots of several models on several boards, as a paper shows them."""

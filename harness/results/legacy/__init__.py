"""All that exists only to read what release 0.1.0 stored: its database, archives and sites.

That release stored fewer facts about each result. These modules recover them where they can.
"""

"""`package`: copy rules from other repositories into the project, and lock them.

`commands` fetches a commit (remote), reads what it offers (offer), and proves in memory that the project
still builds before it writes (plan). A build needs nothing from here.
"""

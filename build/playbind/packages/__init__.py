"""`package`: copy rules from other repositories into the project, and lock them.

`commands` is the way in. It fetches a commit (remote), reads what that offers (tree, offer), and proves in
memory that the project still builds before it writes (plan). The build's side of packages is in
workspace/packages.py and compiler/packages.py, and needs nothing from here.
"""

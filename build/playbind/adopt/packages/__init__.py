"""`package`: copy rules from other repositories into the project, and lock them.

`commands` is the way in. It fetches a commit (remote), reads what that offers (tree, offer), and proves in
memory that the project still builds before it writes (plan). The build's side of packages is in
compile/packages.py and compile/package_choice.py, and needs nothing from here.
"""

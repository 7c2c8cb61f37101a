"""A path on which projects of commit 543ea46 depend, as they do on the file `support`.

DVC starts a stage only if its dependencies exist. The stage then stops with the upgrade instruction in `__init__`.
"""

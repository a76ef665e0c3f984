"""Tells `testbay doctor` about this interpreter or one of its packages, a fact on each line.

It has to run on a Python that is too old for testbay, in order to say so.
"""

import sys


def tell(name, value):
    # Marked, since packages and site hooks print too.
    sys.stdout.write("\ntestbay-fact " + name + " " + str(value or "") + "\n")


def load(package):
    """Nothing if the package is absent. One that is there but broken raises."""
    from importlib.util import find_spec

    if not find_spec(package):
        return None
    module = __import__(package)
    # A mere folder of that name can be imported too.
    if not getattr(module, "__file__", None):
        return None
    tell("version", module.__version__)
    return module


def about_python():
    tell("version", ".".join(map(str, sys.version_info[:3])))


def about_pytest():
    load("pytest")


def about_torch():
    torch = load("torch")
    if not torch:
        return
    tell("cuda", torch.version.cuda)
    tell("hip", torch.version.hip)
    if torch.cuda.is_available():
        tell("sees_gpu", True)
        tell("architectures", " ".join(torch.cuda.get_arch_list()))


def about_torchrun():
    from importlib.metadata import version

    tell("version", version("torch"))


globals()["about_" + sys.argv[1]]()

"""Trees of files as dicts: bytes or text for a file, a dict for a folder, a Link for a link."""
import os
from collections import namedtuple

Link = namedtuple("Link", "target")

# Names that a shell, a glob, a terminal or an encoding would change.
ODD_NAMES = ["a b", " edge ", "-rf", "new\nline", "tab\t", "quo'te\"", "$(x)`y`;&", "*", "[1]?",
             "{a,b}", "back\\slash", "co:lon", "~tilde", "%41", "grüße-日本語", "\x1b[2J\x07",
             os.fsdecode(b"\xff\xfe"), "x" * 255]


def make_tree(root, tree):
    root.mkdir(exist_ok=True)
    for name, content in tree.items():
        if isinstance(content, dict):
            make_tree(root / name, content)
        elif isinstance(content, Link):
            (root / name).symlink_to(content.target)
        else:
            (root / name).write_bytes(os.fsencode(content))
    return root


def read_tree(root):
    """Files come back as bytes. A home's .ssh is left out."""
    return {path.name: Link(os.readlink(path)) if path.is_symlink() else
            read_tree(path) if path.is_dir() else path.read_bytes()
            for path in root.iterdir() if path.name != ".ssh"}

import os

from qlearn.base.text import table
from qlearn.cli import output


def command(as_json: output.JsonOption = False) -> None:
    """List the device profiles, and which of them are installed."""
    from qlearn.backends.drivers.profiles import installed_plugins, read_profile, shipped_paths

    rows = [
        {
            "name": profile.name,
            "description": profile.description,
            "installed": profile.plugin in installed_plugins(),
            "noise": profile.noise,
            "local": profile.local,
            "untried": profile.untried,
            "install": profile.install,
            "unset_credentials": [name for name in profile.credentials if name not in os.environ],
        }
        for profile in map(read_profile, shipped_paths().values())
    ]
    if as_json:
        output.show_json(rows)
        return
    lines = [("exact", "yes", "none", "Closed-form laws; runs no circuit")] + [
        (
            row["name"],
            "yes" if row["installed"] else "no",
            row["noise"],
            f"{row['description']}{'; untried' if row['untried'] else ''}",
        )
        for row in rows
    ]
    output.say(table(("device", "installed", "noise", ""), lines, left=4))
    output.say("\n")
    for row in rows:
        if not row["installed"]:
            output.say(f"To install {row['name']}: {row['install']}")

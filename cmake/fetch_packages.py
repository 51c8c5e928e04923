"""Installs conda-forge packages, without their run-time dependencies, into a folder."""

import asyncio
import os
import sys

import rattler


async def fetch(prefix: str, specs: list[str]) -> None:
    records = await rattler.solve(["conda-forge"], specs, virtual_packages=rattler.VirtualPackage.detect())
    wanted = {spec.split()[0] for spec in specs}
    await rattler.install([r for r in records if r.name.normalized in wanted], prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(fetch(sys.argv[1], sys.argv[2:]))
    # rattler's threads can crash an interpreter that is shutting down, so it is not shut down.
    os._exit(0)

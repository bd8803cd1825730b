"""Boots Debian's kernel in QEMU, with fluoro and the test program in its initial file system."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import FLUORO

HERE = Path(__file__).resolve().parent
KERNEL_PACKAGE = "linux-image-cloud-amd64"
# Only there to end a hang.
BOOT_LIMIT_SECONDS = 540


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, errors="replace", check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def download_kernel(folder, *apt_options):
    needs = run("apt-cache", *apt_options, "depends", KERNEL_PACKAGE)
    run("apt-get", *apt_options, "download", *re.findall(r"Depends: (\S+)", needs), cwd=folder)
    return next(folder.glob("*.deb"))


def fetch_kernel():
    """Unpacked beside fluoro, once. Installing the package would change how the host boots."""
    kept = FLUORO.parent / "guest-kernel"
    if kept.is_dir():
        return kept
    with tempfile.TemporaryDirectory(dir=FLUORO.parent) as scratch:
        folder = Path(scratch)
        try:
            package = download_kernel(folder)
        except RuntimeError:
            # The host's lists are missing or old, and only root may renew those.
            (folder / "lists/partial").mkdir(parents=True)
            own_lists = ("-o", f"Dir::State::Lists={folder}/lists", "-o", f"Dir::Cache={folder}")
            run("apt-get", *own_lists, "update")
            package = download_kernel(folder, *own_lists)
        run("dpkg-deb", "--extract", package, folder / "all")
        (folder / "kept").mkdir()
        shutil.copy(next(folder.glob("all/boot/vmlinuz-*")), folder / "kept/vmlinuz")
        module = next(folder.glob("all/**/brd.ko*"))
        if module.suffix == ".xz":
            run("unxz", module)
        shutil.copy(module.with_name("brd.ko"), folder / "kept")
        (folder / "kept").rename(kept)
    return kept


def build_visitor(output):
    run("gcc", "-O2", HERE / "programs/visitor.c", "-o", output)


def fill_root(root, kernel):
    for name in ("bin", "dev", "etc", "home/root", "proc", "results", "sys"):
        (root / name).mkdir(parents=True)
    shutil.copy(HERE / "init", root)
    shutil.copy(kernel / "brd.ko", root)
    shutil.copy(shutil.which("busybox"), root / "bin")
    shutil.copy(FLUORO, root / "bin")
    build_visitor(root / "bin/visitor")
    for library in re.findall(r"(/\S+) \(0x", run("ldd", FLUORO)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    # Planning the C library takes long under emulation, so the guest gets the plans made here.
    environment = {"HOME": str(root / "home/root")}
    run(FLUORO, "record", "-o", os.devnull, root / "bin/visitor", "loads", env=environment)
    run("chmod", "-R", "a+rX", root)


def boot(folder):
    """Runs `init`, and returns the folder of its results."""
    kernel, root = fetch_kernel(), folder / "root"
    fill_root(root, kernel)
    names = "\n".join(str(path.relative_to(root)) for path in [root, *sorted(root.rglob("*"))])
    run(
        *("cpio", "--create", "--format=newc", "--owner=0:0", "--file", folder / "initrd"),
        input=names,
        cwd=root,
    )
    # On several threads, the emulator may run code that has since been patched.
    console = run(
        *("qemu-system-x86_64", "-accel", "tcg,thread=single", "-cpu", "max", "-smp", "2"),
        *("-m", "768", "-nic", "none", "-display", "none", "-monitor", "none", "-no-reboot"),
        *("-serial", "stdio", "-serial", f"file:{folder}/results.tar"),
        *("-kernel", kernel / "vmlinuz", "-initrd", folder / "initrd"),
        *("-append", "console=ttyS0 quiet panic=-1 tsc=reliable"),
        stdin=subprocess.DEVNULL,
        timeout=BOOT_LIMIT_SECONDS,
    )
    results = folder / "results"
    results.mkdir()
    try:
        run("tar", "--extract", "--file", folder / "results.tar", cwd=results)
    except RuntimeError as failure:
        raise RuntimeError(f"the guest gave no results:\n{console}") from failure
    return results

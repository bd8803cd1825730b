"""Boots Debian's kernel in QEMU, with fluoro and the test program in its initial file system."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

from harness import FLUORO, REPOSITORY

HERE = Path(__file__).resolve().parent
# Linux 6.12 or later, which can be strict about writes to code: as Debian 12 names it, and 13.
KERNEL_PACKAGES = "linux-image-6.12-cloud-amd64", "linux-image-cloud-amd64"
# The README's example, with a hundredth of its rows.
ORDERS = re.sub(
    r"i < (\d+)00\)", r"i < \1)", (REPOSITORY / "bench/workloads/orders.sql").read_text()
)
# Only there to end a hang.
BOOT_LIMIT_SECONDS = 540


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, errors="replace", check=False, **options)
    if done.returncode:
        raise RuntimeError(f"{' '.join(map(str, command))} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def download_kernel(folder, *apt_options):
    needs = run("apt-cache", *apt_options, "depends", *KERNEL_PACKAGES)
    images = re.findall(r"Depends: (linux-image-(\d+)\.(\d+)\S+)", needs)
    recent = [name for name, *version in images if tuple(map(int, version)) >= (6, 12)]
    if not recent:
        raise RuntimeError(f"apt knows no kernel of 6.12 or later:\n{needs}")
    run("apt-get", *apt_options, "download", recent[0], cwd=folder)
    return next(folder.glob("*.deb"))


def fetch_kernel():
    """Unpacked beside fluoro, once. Installing the package would change how the host boots."""
    kept = FLUORO.parent / "strict-guest-kernel"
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
    sqlite = shutil.copy(shutil.which("sqlite3"), root / "bin")
    (root / "orders.sql").write_text(ORDERS)
    run("gcc", "-O2", "-D_GNU_SOURCE", HERE.parent / "attach/busy.c", "-o", root / "bin/busy")
    run(
        *("gcc", "-O2", "-D_GNU_SOURCE", HERE.parent / "lib/programs/hooks.c"),
        *(f"-I{REPOSITORY}/include", FLUORO.parent / "libfluoro.a", "-o", root / "bin/hooks"),
    )
    for library in re.findall(r"(/\S+) \(0x", run("ldd", FLUORO, sqlite)):
        (root / library[1:]).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(library, root / library[1:])
    # Planning the C library takes long under emulation, so the guest gets the plans made here.
    environment = {"HOME": str(root / "home/root")}
    run(FLUORO, "record", "-o", os.devnull, root / "bin/visitor", "loads", env=environment)
    run(FLUORO, "record", "-o", os.devnull, sqlite, "-version", env=environment)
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
        *("-append", "console=ttyS0 quiet panic=-1 tsc=reliable proc_mem.force_override=ptrace"),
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

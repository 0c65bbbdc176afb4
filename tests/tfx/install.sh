#!/bin/sh
# Builds .venv-tfx: TFX 1.21, gramsift, Spark and pytest. Below glibc 2.39 it also needs micromamba.
set -eu
cd "$(dirname "$0")/../.."
env=$PWD/.venv-tfx
rm -rf "$env"
"${PYTHON:-python3}" -m venv "$env"
python=$env/bin/python
# pip's own resolver takes far longer over TFX's requirements, and cannot be told to assume a newer glibc.
"$python" -m pip install --quiet --disable-pip-version-check uv
install() { "$env/bin/uv" pip install --quiet --python "$python" "$@" tfx==1.21.0 pytest psutil --editable '.[tf,spark]'; }

if "$python" -c 'import platform, sys; sys.exit([*map(int, platform.libc_ver()[1].split("."))] < [2, 39])'; then
    install
    exit
fi

# Two of TFX's libraries are built for glibc 2.39 only. So this environment's Python, and no other program, is
# linked to conda-forge's copy of it.
command -v micromamba >/dev/null || { echo "TFX needs glibc 2.39, or micromamba to fetch it." >&2; exit 1; }
install --python-platform x86_64-manylinux_2_39
runtime=$env/runtime
micromamba create --yes --quiet --root-prefix "$env/mamba" --prefix "$runtime" --channel conda-forge \
    sysroot_linux-64=2.39 'libstdcxx>=14' patchelf
glibc=$runtime/x86_64-conda-linux-gnu/sysroot/lib64
original=$(realpath "$python")
cp --remove-destination "$original" "$python"
ln -sf python "$env/bin/python3"
"$runtime/bin/patchelf" --set-interpreter "$glibc/ld-linux-x86-64.so.2" --force-rpath \
    --set-rpath "$glibc:$runtime/lib:$(dirname "$original")/../lib:/usr/lib/x86_64-linux-gnu" "$python"
# Loaded first, or a wheel's own search path would find the system's older ones.
for library in libstdc++.so.6 libm.so.6 libpthread.so.0 libdl.so.2 librt.so.1; do
    "$runtime/bin/patchelf" --add-needed "$library" "$python"
done

#!/bin/sh
# Installs llama.cpp and converts a small chat model for it, under .tools/smoke. Finished parts are kept.
set -eu
here=$(cd "$(dirname "$0")" && pwd)
mkdir -p "$here/../../.tools/smoke"
cd "$here/../../.tools/smoke"

if [ ! -x llama/bin/llama-server ]; then
    if ! command -v micromamba >/dev/null; then
        echo "The smoke test installs llama.cpp with micromamba. Install micromamba first." >&2
        exit 1
    fi
    micromamba create --quiet --yes --prefix "$PWD/llama" --channel conda-forge 'llama.cpp=*=cpu*'
fi

if [ ! -f model.gguf ]; then
    "${PYTHON:-python3}" -m venv converter
    converter/bin/python -m pip install --quiet huggingface_hub gguf safetensors ml_dtypes
    converter/bin/python "$here/convert.py" unfinished.gguf
    mv unfinished.gguf model.gguf
fi

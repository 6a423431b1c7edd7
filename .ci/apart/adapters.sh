# Vercel's `ai` needs Python 3.12 and pins other packages, so it has an environment of its own.
if python3.12 -c '' 2>/dev/null; then
  python312=python3.12
else
  micromamba create -q -y -p "$scratch/python312" --override-channels -c conda-forge python=3.12
  python312=$scratch/python312/bin/python
fi
"$python312" -m venv "$scratch/vercel"
"$scratch/vercel/bin/pip" install -q ".[anthropic,gemini,postgres,vercel]" "ai[openai]" hypothesis pytest pytest-timeout
HANDRAIL_TEST_VERCEL=1 "$scratch/vercel/bin/pytest" -q tests/integrations/framework/test_adapters.py \
  tests/integrations/framework/test_examples.py tests/scenarios/test_{cutting,every_host,flow}.py \
  -k "vercel or new_process"

# The wheel must hold everything that the demo needs, away from the checkout.
python3 -m venv "$scratch/venv"
"$scratch/venv/bin/pip" wheel -q --no-deps -w "$scratch" .
wheel=$(echo "$scratch"/handrail-*.whl)
"$scratch/venv/bin/pip" install -q "$wheel[openai]"
(cd "$scratch" && venv/bin/handrail demo >demo.txt && grep -q verified demo.txt)

# The previous major version of openai has another HTTP library and other retries.
"$scratch/venv/bin/pip" install -q "$wheel[anthropic,gemini]" "openai[realtime]<3" hypothesis pytest pytest-timeout
"$scratch/venv/bin/pytest" -q tests/integrations/sdk/test_chat.py tests/integrations/sdk/test_formats.py -k "not anthropic and not gemini"

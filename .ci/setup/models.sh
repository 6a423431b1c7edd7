# The local models. They are fetched before torch is installed, which shows that they need none.
.venv/bin/pip install -q --no-compile -e ".[models]"
export HANDRAIL_MODELS="$scratch/models"
.venv/bin/handrail models fetch injection dslim/bert-base-NER unitary/toxic-bert
# Tests compare our graphs with torch's answers. Naming its version lets pip take a CPU build.
.venv/bin/pip install -q --no-compile torch==2.13.0 -e ".[convert]"

"""`handrail models`: fetch, list and remove the models that policies name."""

import shutil

import click

from handrail.audit.rendering import printable
from handrail.detect.models import files
from handrail.errors import PolicyError


@click.group()
def models() -> None:
    """Manage the local models for injection, names and classifiers."""


@models.command()
@click.argument("names", nargs=-1, metavar="[MODEL]...")
def fetch(names: tuple[str, ...]) -> None:
    """Download models and make them ready for scans.

    MODEL is `injection` for the stronger injection detector, owner/model or owner/model@revision
    on Hugging Face, or a folder. With none, this fetches the default model for names.
    """
    from handrail.detect.models import fetching

    for name in names or [files.DEFAULT_NAMES_MODEL]:
        click.echo(printable(f"Fetching and converting {name}..."), err=True)
        click.echo(printable(_described(fetching.fetch(name))))


@models.command("list")
def list_models() -> None:
    """Show the fetched models and their labels."""
    names = files.fetched_names()
    for name in names:
        try:
            click.echo(printable(_described(files.manifest_of(name))))
        except PolicyError as error:
            click.echo(printable(str(error)))
    if not names:
        click.echo(f"No models in {files.home()}. Run: handrail models fetch")


@models.command()
@click.argument("name", metavar="MODEL")
def remove(name: str) -> None:
    """Delete a fetched model. Hugging Face's own cache keeps the original."""
    if name not in files.fetched_names():
        raise click.UsageError(printable(f"{name} has not been fetched. See: handrail models list"))
    shutil.rmtree(files.folder_of(name))
    click.echo(printable(f"Removed {name}."))


def _described(model: files.Model) -> str:
    if model.name == files.INJECTION:
        return f"{model.name} (the stronger tier of injection and tool_poisoning)"
    kind = "names" if model.task == "TokenClassification" else "classifier"
    return f"{model.name} ({kind}): {', '.join(model.labels)}"

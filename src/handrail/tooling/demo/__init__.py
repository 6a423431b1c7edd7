"""A support agent, a shop and a scripted model, which `handrail demo` puts under a guard."""

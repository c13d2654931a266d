"""The robust model, in which a domain either follows its parent or stands apart."""

from stsjax.model.spec import ModelSpec, Outliers

# A ratio of scales has no unit, so it suits raw and standardised features, labels and logits alike.
# Each feature pays for a larger one, so that with a dozen of them hardly any domain would stand apart.
OUTLIERS = Outliers(chance=0.1, widening=5.0)


def with_outliers(spec: ModelSpec, depth: int) -> ModelSpec:
    """Give each node of level `depth` the discrete variable `apart`: 1 if it stands apart, else 0."""
    if not 0 < depth < len(spec.levels):
        raise ValueError(f"Level {depth} is not below the roots of a tree with {len(spec.levels)} levels.")
    levels = [
        level._replace(outliers=OUTLIERS if at == depth else None) for at, level in enumerate(spec.levels)
    ]
    return spec._replace(levels=tuple(levels))

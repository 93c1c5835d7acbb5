import pytest

from naon.training.recipes import RECIPES


@pytest.mark.parametrize(
    ("name", "blocks"), [("sind", 2), ("roc", 2), ("nips", 2), ("nsf", 4), ("arxiv", 4), ("aan", 6)]
)
def test_each_data_set_has_the_settings_of_appendix_b3(name, blocks):
    recipe = RECIPES[f"paper-{name}"]
    assert (recipe.width, recipe.context_layers, recipe.patience) == (1024, blocks, 5)
    assert (recipe.lr, recipe.head_lr) == (5e-5, 1e-4)
    assert (recipe.weight_decay, recipe.dropout) == (1e-5, 0.1)
    assert not any("test" in path for path in recipe.train + recipe.val)
    # Without a base of its own, the recipe suits whichever system is asked for.
    assert recipe.base is None

"""Which corpora the packaged models train on, and in what shares."""

# Shares of the documents drawn, for `default` and for `fast`. Narrative is scarce and hardest to
# order, so it is repeated, and more so where a teacher's targets keep it from being memorised.
OPEN_MIX = {
    "wikipedia": (36.0, 22.0),
    "fiction_pd": (23.0, 22.0),
    "storybooks": (8.0, 25.0),
    "fairytaleqa": (8.0, 10.0),
    "acl_anthology": (8.0, 7.0),
    "openstax": (7.0, 4.0),
    "arxiv_cs": (4.0, 4.0),
    "wikinews": (3.0, 3.0),
    "medquad": (2.0, 2.0),
    "arxiv_astro": (1.0, 1.0),
}

# Shares of the documents drawn for `large`. Its encoder needs few of each kind, so it gets many.
WIDE_MIX = {
    "recipes_wikibooks": 12.0,
    "recipes_pd": 1.3,
    "howto_lab_protocols": 0.8,
    "howto_survival": 1.2,
    "howto_gnome": 0.6,
    "everyday_moral_stories": 8.0,
    "everyday_gsm8k": 3.0,
    "advice_stackexchange": 4.0,
    "long_blog_18f": 3.0,
    "storybooks": 6.0,
    "long_storybooks": 2.0,
    "fairytaleqa": 2.0,
    "fiction_pd": 4.0,
    "long_memoir_fiction": 4.0,
    "long_tales_letters": 0.8,
    "plots_squality": 3.0,
    "plots_wikipedia": 1.8,
    "wikinews": 5.0,
    "long_wikinews": 1.0,
    "wikipedia": 9.0,
    "long_wikipedia_core": 9.0,
    "long_wikipedia_misc": 3.0,
    "openstax": 2.0,
    "long_openstax": 1.5,
    "medquad": 1.0,
    "acl_anthology": 6.0,
    "arxiv_cs": 4.0,
}
# advice_stackexchange and recipes_pd are left out, so that they can test the calibration.
WIDE_VAL = (
    "recipes_wikibooks",
    "howto_survival",
    "everyday_moral_stories",
    "long_blog_18f",
    "storybooks",
    "fiction_pd",
    "wikinews",
    "wikipedia",
    "openstax",
    "acl_anthology",
)

# Shares of the documents drawn for `multilingual`. English brings the kinds of text that the other
# languages lack, and the encoder carries them over.
LANGUAGE_MIX = {
    "languages/ar_wikipedia": 4.0,
    "languages/de_wikipedia": 5.0,
    "languages/es_wikipedia": 6.0,
    "languages/fr_wikipedia": 5.0,
    "languages/hi_wikipedia": 2.0,
    "languages/ja_wikipedia": 6.0,
    "languages/ko_wikipedia": 4.0,
    "languages/ru_wikipedia": 2.5,
    "languages/vi_wikipedia": 4.0,
    "languages/zh_wikipedia": 6.0,
    "languages/de_klexikon": 5.0,
    "languages/it_wikinews": 4.0,
    "languages/ru_wikinews": 4.0,
    "languages/pt_faquad": 0.8,
    "languages/de_recipes": 1.6,
    "languages/zh_recipes": 1.6,
    "languages/multi_guides": 3.0,
    "languages/multi_storybooks": 7.0,
    "open/wikipedia": 7.0,
    "open/recipes_wikibooks": 6.0,
    "open/everyday_moral_stories": 3.0,
    "open/advice_stackexchange": 2.0,
    "open/long_memoir_fiction": 2.0,
    "open/long_wikipedia_misc": 2.5,
    "open/wikinews": 3.0,
    "open/acl_anthology": 3.0,
}

# The teacher reads only English, so its run has more of that.
TAUGHT_LANGUAGE_MIX = LANGUAGE_MIX | {
    "open/wikipedia": 8.0,
    "open/recipes_wikibooks": 9.0,
    "open/everyday_moral_stories": 10.0,
    "open/advice_stackexchange": 3.0,
    "open/wikinews": 4.0,
    "open/acl_anthology": 6.0,
    "open/arxiv_cs": 3.0,
    "open/storybooks": 7.0,
    "open/fairytaleqa": 2.0,
    "open/fiction_pd": 3.0,
    "open/howto_survival": 1.0,
    "open/howto_gnome": 0.6,
    "open/recipes_pd": 1.0,
}
# Then more stories and steps, which no other language has many of.
LAST_LANGUAGE_MIX = TAUGHT_LANGUAGE_MIX | {
    "open/recipes_wikibooks": 12.0,
    "open/everyday_moral_stories": 15.0,
    "open/everyday_gsm8k": 4.0,
    "open/storybooks": 13.0,
    "open/fairytaleqa": 4.0,
    "open/fiction_pd": 5.0,
    "open/wikinews": 7.0,
    "open/wikipedia": 11.0,
}
ENGLISH_VAL = (
    "recipes_wikibooks",
    "everyday_moral_stories",
    "storybooks",
    "wikinews",
    "wikipedia",
    "acl_anthology",
)

# The smaller encoders need more of the short stories and abstracts, which are also quick to read.
TAUGHT_MIX = WIDE_MIX | {
    "everyday_moral_stories": 18.0,
    "storybooks": 20.0,
    "fairytaleqa": 7.0,
    "fiction_pd": 10.0,
    "wikinews": 8.0,
    "wikipedia": 17.0,
    "recipes_wikibooks": 16.0,
    "advice_stackexchange": 5.0,
    "acl_anthology": 18.0,
    "arxiv_cs": 16.0,
}

# Then whole articles and their paragraphs, which they learn most slowly.
LONG_MIX = TAUGHT_MIX | {
    "recipes_wikibooks": 22.0,
    "everyday_moral_stories": 11.0,
    "long_blog_18f": 5.0,
    "storybooks": 13.0,
    "fairytaleqa": 4.0,
    "fiction_pd": 6.0,
    "long_wikinews": 2.0,
    "wikipedia": 10.0,
    "long_wikipedia_core": 26.0,
    "long_wikipedia_misc": 6.0,
}

# `fast` forgets stories while it learns those, so it ends on them.
STORY_MIX = TAUGHT_MIX | {
    "everyday_moral_stories": 36.0,
    "everyday_gsm8k": 12.0,
    "storybooks": 44.0,
    "long_storybooks": 9.0,
    "fairytaleqa": 16.0,
    "fiction_pd": 20.0,
    "long_memoir_fiction": 7.0,
    "long_tales_letters": 2.0,
    "plots_wikipedia": 5.0,
    "wikipedia": 26.0,
    "long_wikipedia_core": 13.0,
    "long_wikipedia_misc": 9.0,
}

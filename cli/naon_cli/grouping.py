"""`--help`, with options under headings."""

from typing import Any

from typer.core import TyperCommand

# Each heading's parameters, whichever command has them. The rest are a command's own "Options".
_HEADINGS = {
    "Training data": "train val test weights recipe corpora max_val_documents augment stray_share "
    "paragraph_share",
    "What to start from": "base system teacher teacher_cache adapter adapter_rank frozen_layers "
    "train_embeddings",
    "Learning": "epochs epoch_documents patience batch_size lr head_lr decay_share weight_decay "
    "dropout int8",
    "The new model's shape": "width context_layers max_sentence_tokens tail_share local_layers "
    "pooled_layers local_heads bits",
    "With --task score": "rating_field group_field label_field good_label",
    "A language model": "llm llm_model llm_prompt llm_input llm_max_tokens llm_cache",
    "Input": "field unit language format max_record_mib",
    "Output": "output out to output_field keep_fields as_json save_predictions resume "
    "allow_new_model overwrite",
    "Bad records": "on_error max_error_rate",
    "Running the model": "model device precision workers",
    "A server": "server server_model header ca_file timeout retry_for",
    "Several processes or machines": "shard ray clients",
}
_HEADING_OF = {name: heading for heading, names in _HEADINGS.items() for name in names.split()}


class GroupedCommand(TyperCommand):
    def format_options(self, ctx: Any, formatter: Any) -> None:
        sections: dict[str, list[Any]] = {key: [] for key in ("Arguments", "Options", *_HEADINGS)}
        for parameter in self.get_params(ctx):
            own = "Arguments" if parameter.param_type_name == "argument" else "Options"
            if row := parameter.get_help_record(ctx):
                sections[_HEADING_OF.get(str(parameter.name), own)].append(row)
        for heading, rows in sections.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows)

"""The writer's web page: what each agent gets, drawn from the sources as they are saved."""

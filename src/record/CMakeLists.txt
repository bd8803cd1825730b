fluoro_stage(record USES fluoro_source)

fluoro_stage(base USES Threads::Threads)

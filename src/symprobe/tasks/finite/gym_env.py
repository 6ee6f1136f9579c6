from symprobe.tasks.finite.play import TaskEnv as TaskEnv

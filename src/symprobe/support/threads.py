"""Whether a setting that all threads share can be changed for a while with nobody the wiser."""

import threading

# Their threads draw progress bars and serve notebooks, and run no code of the user's.
SERVICES = ("rich", "tqdm", "ipykernel", "IPython")


def is_only_thread() -> bool:
    others = set(threading.enumerate()) - {threading.current_thread()}
    return all(type(thread).__module__.partition(".")[0] in SERVICES for thread in others)

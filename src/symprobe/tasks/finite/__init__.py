"""Tasks with a finite MDP: mazes, tables, arrays and Gymnasium's toy texts."""

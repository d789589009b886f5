"""From frames to results: motion, the planner, the workers, the loop and its sinks."""

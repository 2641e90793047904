problems: config/problems

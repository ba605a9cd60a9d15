"""Context trees for real-valued series (BCT-AR), after Papageorgiou and Kontoyiannis.

Contexts come from the quantised past, and each leaf holds an autoregression (`leaf`). Its
sufficient statistics (`moments`) take the place of counts; the index and its passes are the same.
"""

# Exempts podshed's two accounts from one of your policies. Keep any matchConditions that it already has.
#   kubectl patch validatingadmissionpolicy NAME --type merge --patch-file THIS_FILE
spec:
  matchConditions:
    - name: not-podshed
      expression: >-
        !(request.userInfo.username in [
          'system:serviceaccount:podshed:podshed-recorder',
          'system:serviceaccount:podshed:podshed-evicter'])
